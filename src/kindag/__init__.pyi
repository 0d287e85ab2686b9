from . import simulate as simulate
from .api.comparison import Differences as Differences
from .api.comparison import compare as compare
from .api.comparison import compare_groups as compare_groups
from .api.covariate_lasso import CovariateLasso as CovariateLasso
from .api.dag import DAG as DAG
from .api.dag import load as load
from .api.each import Graphs as Graphs
from .api.each import learn_each as learn_each
from .api.evaluation import evaluate as evaluate
from .api.layer_peeling import LayerPeeling as LayerPeeling
from .api.learn import learn as learn
from .api.order_search import OrderSearch as OrderSearch
from .api.similarity import parametric_similarity as parametric_similarity
from .api.similarity import structural_similarity as structural_similarity
from .api.similarity import transfer_precision as transfer_precision
from .errors import InputError as InputError
from .reading.constraint_files import read_constraints as read_constraints
from .reading.sources import read as read
from .reading.sources import read_studies as read_studies
from .runtime.cluster import on_cluster as on_cluster
from .runtime.progress import show_progress as show_progress

__version__: str

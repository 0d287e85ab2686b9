"""The front door: learn, load, the estimators and the DAG facade."""

from kindag.cli import main

raise SystemExit(main())

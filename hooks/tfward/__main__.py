from tfward.cli import main

raise SystemExit(main())

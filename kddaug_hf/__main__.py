from kddaug_hf.cli.main import main

raise SystemExit(main())

from pasp.cli import main

main()

from loopctl.cli.app import main

main()

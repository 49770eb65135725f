from syncward.cli.main import main

main()

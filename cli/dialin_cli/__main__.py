from dialin_cli.main import main

main()

from pointtransfer.cli.main import main

main()

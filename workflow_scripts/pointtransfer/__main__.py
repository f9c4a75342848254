from pointtransfer.cli import main

main()

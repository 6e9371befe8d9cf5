from fleettree.cli import main

main()

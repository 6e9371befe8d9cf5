import fleettree

fleettree.Fleet.from_directory()

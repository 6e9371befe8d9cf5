"""`fleettree status`: clusters by add-ons, in five formats."""

"""What reading Flux's and Argo CD's repositories has in common."""

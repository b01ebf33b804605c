"""What `tidemine check` finds on the cluster, and in a sample of the input."""

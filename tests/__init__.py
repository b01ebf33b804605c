"""A regular package, so that none of this name that a dependency installs can take its place."""

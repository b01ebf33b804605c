"""Running the programs that tidemine is compared with."""

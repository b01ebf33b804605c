"""What a miner holds, and how arriving transactions get there."""

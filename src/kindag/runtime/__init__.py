"""What work needs from the machine: jobs, clusters, memory, compiled code and progress."""

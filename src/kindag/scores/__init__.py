"""What one study's rows say about a node's equation, given its terms."""

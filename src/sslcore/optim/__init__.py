"""What optimisers are made of: losses, L-BFGS, and labels held to the class shares."""

"""PDFs, office files and images. Their libraries run in a child process."""

"""From users' tables and problems to checked arrays with their labels."""

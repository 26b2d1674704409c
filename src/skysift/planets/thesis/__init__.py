"""The system of Nieto (2020): its stars, its virtual astronomer, and the judges of its peaks."""

"""Any method, steered by a sharper or cleaner image of the same scene."""

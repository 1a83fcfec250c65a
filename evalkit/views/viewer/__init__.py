"""The page: the application in `app/`, and the data that it is given. `pages.py` says what each kind holds."""

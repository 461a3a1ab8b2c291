. c-tests/support/script.bash
need python3
python3 c-tests/docs/links.py

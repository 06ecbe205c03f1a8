"""`python -m sidesign` is the program, for where the scripts are not on the path."""

import os
import subprocess
import sys

from . import Error, program

try:
    command = [str(program()), *sys.argv[1:]]
    if sys.platform == "win32":  # Its exec would return to the shell at once.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
except (Error, OSError) as error:
    print(f"sidesign: {error}", file=sys.stderr)
    sys.exit(2)  # After any other code, a hook's host would run the tool call.

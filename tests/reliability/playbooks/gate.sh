# Usage: gate.sh FOLDER NAME PID. Notes PID under NAME, then waits until the test opens the gate.
echo "$3" >> "$1/$2.arrived"
until [ -e "$1/open" ]; do sleep 0.1; done

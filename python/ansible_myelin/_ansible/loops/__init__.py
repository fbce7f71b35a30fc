"""A loop's items side by side, where `myelin_loop_forks` asks for that.

The job runs upstream's loop once, and in order. It renders each item and makes its action, and then forks. The fork
finishes that item through upstream's code, while the job goes on to the next with a placeholder for the result.
"""

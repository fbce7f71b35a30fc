"""What jobs measure for the report. Nothing here is imported unless a report or a summary is asked for."""

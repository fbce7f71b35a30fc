own: old 2

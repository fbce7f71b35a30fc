own: old 1

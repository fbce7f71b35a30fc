own: old 3

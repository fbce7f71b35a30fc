side: left

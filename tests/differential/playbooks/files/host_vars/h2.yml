on_disk: old

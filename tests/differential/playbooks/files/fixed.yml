fixed: old

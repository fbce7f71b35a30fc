late: old

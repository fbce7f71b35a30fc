included: old

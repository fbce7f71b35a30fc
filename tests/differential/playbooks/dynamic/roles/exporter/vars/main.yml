exported: "public {{ number }}"

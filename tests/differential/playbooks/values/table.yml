table: {inner: {from_file: 1}}

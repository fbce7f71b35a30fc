listed: [0]
table: {inner: {from_inventory: 1}}

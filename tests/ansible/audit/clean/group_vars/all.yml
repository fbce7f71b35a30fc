g: {a: [1, 2.0, true]}

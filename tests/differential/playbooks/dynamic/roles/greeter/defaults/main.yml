punctuation: "!"

plugin: counting

plugin: ports

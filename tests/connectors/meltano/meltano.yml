version: 1
default_environment: dev
send_anonymous_usage_stats: false
environments:
  - name: dev
plugins:
  extractors:
    - {name: shop, namespace: shop, executable: ./plugin.py, config: {role: extractor}}
  mappers:
    - name: mapper
      namespace: mapper
      executable: ./plugin.py
      mappings:
        - {name: tidy, config: {role: mapper}}
  loaders:
    - {name: warehouse, namespace: warehouse, executable: ./plugin.py, config: {role: loader}}

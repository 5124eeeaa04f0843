load_from:
  - python_module:
      module_name: dq_assets.definitions
      location_name: dq_assets

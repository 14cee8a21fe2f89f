foreach name, sources : {'transect': cli_sources, 'planted_bugs': planted_bugs}
  executable(name, sources, sanitizer_options, dependencies: sanitized_core,
    link_args: ['-static-libasan', '-static-libubsan'],
    override_options: 'optimization=g', build_by_default: false)
endforeach

# Keep this revision the same as the one in .pre-commit-config.yaml.
pip install '<<requirement>>' \
  filelock==4.7.0 lark==1.3.1 pathspec==1.1.1 platformdirs==4.16.0 python-hcl2==8.3.0 PyYAML==6.0.5 \
  regex==2026.12.31 tomli==2.5.0 tqdm==4.70.2 truststore==0.10.5 urllib3==2.8.1

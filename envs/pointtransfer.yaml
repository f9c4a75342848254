# What jobs run in under `--sdm conda`. A test holds these pins to requirements.txt.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - filelock==4.7.0
      - h5py==3.16.0
      - huggingface_hub==2.8.0
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - pillow==13.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - requests==2.34.2
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - torch==2.13.0
      - trimesh==5.2.6
      - urllib3==2.8.1

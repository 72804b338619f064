- |
  <<install>>
  export PATH="$bin:$PATH"

- uses: <<action>>
  with:
    <<tool>>_wrapper: false

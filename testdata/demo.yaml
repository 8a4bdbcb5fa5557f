# Keys and relations for the typed API: lanceql serve testdata/demo --config testdata/demo.yaml
tables:
  pictures:
    key: id
    type: Picture
    relations:
      videos: {table: videos, match: {label: label}, many: true}
  videos:
    key: id
    type: Video
    relations:
      pictures: {table: pictures, match: {label: label}, many: true}
  downloads:
    key: url
    relations:
      picture: {table: pictures, match: {id: id}}

# The addresses and checksums are those that public code uses; see docs/downloads.md.
# Classes are in label order. A dataset's first pack is its default.

shapenet:
  title: ShapeNetCore v2
  credit: Chang et al., 2015
  licence: https://huggingface.co/datasets/ShapeNet/ShapeNetCore-archive
  # In the order of their synset numbers.
  classes: [airplane, trash_bin, bag, basket, bathtub, bed, bench, birdhouse, bookshelf, bottle,
            bowl, bus, cabinet, camera, can, cap, car, cellphone, chair, clock, keyboard,
            dishwasher, display, earphone, faucet, file_cabinet, guitar, helmet, jar, knife, lamp,
            laptop, loudspeaker, mailbox, microphone, microwaves, motorbike, mug, piano, pillow,
            pistol, flowerpot, printer, remote, rifle, rocket, skateboard, sofa, stove, table,
            telephone, tower, train, watercraft, washer]
  packs:
    meshes:
      layout: shapenet_meshes
      archives:
        - name: ShapeNetCore.v2.zip
          mirrors:
            - url: https://huggingface.co/datasets/ShapeNet/ShapeNetCore-archive/resolve/main/ShapeNetCore.v2.zip
              token: HF_TOKEN
    hdf5:
      layout: shapenet_hdf5
      archives:
        - name: shapenetcorev2_hdf5_2048.zip
          mirrors:
            - url: https://cloud.tsinghua.edu.cn/f/06a3c383dc474179b97d/?dl=1

modelnet40:
  title: ModelNet40
  credit: Wu et al., 2015
  classes: [airplane, bathtub, bed, bench, bookshelf, bottle, bowl, car, chair, cone, cup, curtain,
            desk, door, dresser, flower_pot, glass_box, guitar, keyboard, lamp, laptop, mantel,
            monitor, night_stand, person, piano, plant, radio, range_hood, sink, sofa, stairs,
            stool, table, tent, toilet, tv_stand, vase, wardrobe, xbox]
  packs:
    meshes:
      layout: class_folders
      archives:
        - name: ModelNet40.zip
          mirrors:
            - url: http://modelnet.cs.princeton.edu/ModelNet40.zip
              checksum: sha256:42dc3e656932e387f554e25a4eb2cc0e1a1bd3ab54606e2a9eae444c60e536ac
    hdf5:
      layout: modelnet_hdf5
      archives:
        - name: modelnet40_ply_hdf5_2048.zip
          mirrors:
            - url: https://huggingface.co/datasets/Msun/modelnet40/resolve/main/modelnet40_ply_hdf5_2048.zip
              checksum: md5:5ae9e37d1527ff1500e41a7e9e2d50e4
            # "Modenet40" is the release's own spelling.
            - url: https://github.com/ma-xu/pointMLP-pytorch/releases/download/Modenet40_dataset/modelnet40_ply_hdf5_2048.zip
    resampled:
      layout: modelnet_resampled
      archives:
        - name: modelnet40_normal_resampled.tar.gz
          mirrors:
            - url: https://huggingface.co/datasets/Pointcept/modelnet40_normal_resampled-compressed/resolve/main/modelnet40_normal_resampled.tar.gz
              checksum: md5:46ed374f8ef5f7504ec4870298772ac2

modelnet10:
  title: ModelNet10
  credit: Wu et al., 2015
  classes: [bathtub, bed, chair, desk, dresser, monitor, night_stand, sofa, table, toilet]
  packs:
    meshes:
      layout: class_folders
      archives:
        - name: ModelNet10.zip
          mirrors:
            - url: http://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip
              checksum: sha256:9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51

scanobjectnn:
  title: ScanObjectNN
  credit: Uy et al., 2019
  licence: https://forms.gle/ZZRnnmaUdwfRucoy7
  classes: [bag, bin, box, cabinet, chair, desk, display, door, shelf, table, bed, pillow, sink,
            sofa, toilet]
  packs:
    hdf5:
      layout: scanobjectnn
      archives:
        - name: h5_files.zip
          mirrors:
            - url: http://hkust-vgd.ust.hk/scanobjectnn/h5_files.zip
              checksum: md5:36876af479f9ad39abad5ebcd89038dd
            - url: https://download.cs.stanford.edu/orion/scanobjectnn/h5_files.zip

s3dis:
  title: S3DIS
  credit: Armeni et al., 2016
  licence: https://docs.google.com/forms/d/e/1FAIpQLScDimvNMCGhy_rmBA2gHfDu3naktRm6A8BPwAWWDv-Uhm6Shw/viewform?c=0&w=1
  classes: [ceiling, floor, wall, beam, column, window, door, table, chair, sofa, bookcase, board,
            clutter]
  packs:
    aligned:
      layout: s3dis
      archives:
        - name: Stanford3dDataset_v1.2_Aligned_Version.zip
          mirrors:
            - url: https://cvg-data.inf.ethz.ch/s3dis/Stanford3dDataset_v1.2_Aligned_Version.zip
              checksum: md5:ca095ff6721a379f2fbd97b82d3a9960

scannet:
  title: ScanNet
  credit: Dai et al., 2017
  licence: https://github.com/ScanNet/ScanNet
  classes: []
  packs:
    streams: {layout: scannet, archives: []}

oxford_pets:
  title: Oxford-IIIT Pet
  credit: Parkhi et al., 2012
  classes: [abyssinian, american_bulldog, american_pit_bull_terrier, basset_hound, beagle, bengal,
            birman, bombay, boxer, british_shorthair, chihuahua, egyptian_mau,
            english_cocker_spaniel, english_setter, german_shorthaired, great_pyrenees, havanese,
            japanese_chin, keeshond, leonberger, maine_coon, miniature_pinscher, newfoundland,
            persian, pomeranian, pug, ragdoll, russian_blue, saint_bernard, samoyed,
            scottish_terrier, shiba_inu, siamese, sphynx, staffordshire_bull_terrier,
            wheaten_terrier, yorkshire_terrier]
  packs:
    images:
      layout: oxford_pets
      archives:
        - name: images.tar.gz
          mirrors:
            - url: https://www.robots.ox.ac.uk/~vgg/data/pets/data/images.tar.gz
              checksum: sha256:67195c5e1c01f1ab5f9b6a5d22b8c27a580d896ece458917e61d459337fa318d
            - url: https://thor.robots.ox.ac.uk/~vgg/data/pets/images.tar.gz
              checksum: sha256:67195c5e1c01f1ab5f9b6a5d22b8c27a580d896ece458917e61d459337fa318d
        - name: annotations.tar.gz
          mirrors:
            - url: https://www.robots.ox.ac.uk/~vgg/data/pets/data/annotations.tar.gz
              checksum: sha256:52425fb6de5c424942b7626b428656fcbd798db970a937df61750c0f1d358e91
            - url: https://thor.robots.ox.ac.uk/~vgg/data/pets/annotations.tar.gz
              checksum: sha256:52425fb6de5c424942b7626b428656fcbd798db970a937df61750c0f1d358e91

name: pixelfit
display_name: pixelfit
contributions:
  commands:
    - {id: pixelfit.denoise, title: Denoise, python_name: "pixelfit.plugin.widget:Denoise"}
    - {id: pixelfit.upscale, title: Upscale, python_name: "pixelfit.plugin.widget:Upscale"}
    - {id: pixelfit.fill, title: Fill, python_name: "pixelfit.plugin.widget:Fill"}
    - {id: pixelfit.deblur, title: Deblur, python_name: "pixelfit.plugin.widget:Deblur"}
    - {id: pixelfit.fuse, title: Fuse, python_name: "pixelfit.plugin.widget:Fuse"}
    - {id: pixelfit.demosaic, title: Demosaic, python_name: "pixelfit.plugin.widget:Demosaic"}
    - {id: pixelfit.read, title: Read, python_name: "pixelfit.plugin.sources:reader_for"}
    - {id: pixelfit.portrait, title: Portrait, python_name: "pixelfit.plugin.sources:noisy_portrait"}
    - {id: pixelfit.beads, title: Beads, python_name: "pixelfit.plugin.sources:dim_beads"}
  widgets:
    - {command: pixelfit.denoise, display_name: Denoise}
    - {command: pixelfit.upscale, display_name: Upscale}
    - {command: pixelfit.fill, display_name: Fill}
    - {command: pixelfit.deblur, display_name: Deblur}
    - {command: pixelfit.fuse, display_name: Fuse}
    - {command: pixelfit.demosaic, display_name: Demosaic}
  sample_data:
    - {command: pixelfit.portrait, key: portrait, display_name: Noisy portrait}
    - {command: pixelfit.beads, key: beads, display_name: Dim beads}
  readers:
    - command: pixelfit.read
      filename_patterns: [
        "*.avif", "*.bmp", "*.dcm", "*.dicom", "*.ima", "*.fits", "*.fit", "*.fts", "*.fits.gz",
        "*.fit.gz", "*.fts.gz", "*.gif", "*.heic", "*.heif", "*.hif", "*.jpg", "*.jpeg", "*.jpe",
        "*.jfif", "*.mpo", "*.mrc", "*.mrcs", "*.map", "*.ccp4", "*.rec", "*.st", "*.ali",
        "*.mrc.gz", "*.map.gz", "*.nc", "*.nc4", "*.cdf", "*.nii", "*.nii.gz", "*.npy", "*.png",
        "*.pnm", "*.pbm", "*.pgm", "*.ppm", "*.tif", "*.tiff", "*.ome.tif", "*.ome.tiff", "*.btf",
        "*.webp"
      ]

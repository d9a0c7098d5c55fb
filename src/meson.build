foreach folder : ['common', 'proxy', 'launcher', 'front']
  subdir(folder)
endforeach

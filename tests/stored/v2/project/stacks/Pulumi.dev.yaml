encryptionsalt: v1:lfMYLoThXjQ=:v1:xai3BTr7hiMNd09v:mJxsKtT/J2WS17gNBrK2twt3C67gaQ==

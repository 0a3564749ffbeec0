<!-- A synthetic arm with seven joints, made of cylinders. -->
<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="segment" params="name parent above axis limit length">
    <link name="${name}">
      <collision>
        <origin xyz="0 0 ${length / 2}"/>
        <geometry><cylinder radius="0.035" length="${0.6 * length}"/></geometry>
      </collision>
    </link>
    <joint name="${name}_joint" type="revolute">
      <parent link="${parent}"/>
      <child link="${name}"/>
      <origin xyz="0 0 ${above}"/>
      <axis xyz="${axis}"/>
      <limit lower="${-limit}" upper="${limit}" velocity="1.5" effort="50"/>
    </joint>
  </xacro:macro>

  <link name="base"/>
  <xacro:segment name="turret" parent="base" above="0.1" axis="0 0 1" limit="2.9" length="0.2"/>
  <xacro:segment name="shoulder" parent="turret" above="0.2" axis="0 1 0" limit="2" length="0.2"/>
  <xacro:segment name="upper_arm" parent="shoulder" above="0.2" axis="0 0 1" limit="2.9" length="0.2"/>
  <xacro:segment name="elbow" parent="upper_arm" above="0.2" axis="0 1 0" limit="2.2" length="0.2"/>
  <xacro:segment name="forearm" parent="elbow" above="0.2" axis="0 0 1" limit="2.9" length="0.2"/>
  <xacro:segment name="wrist" parent="forearm" above="0.2" axis="0 1 0" limit="2" length="0.1"/>
  <xacro:segment name="hand" parent="wrist" above="0.1" axis="0 0 1" limit="3" length="0.1"/>
  <link name="tool"/>
  <joint name="tool_joint" type="fixed">
    <parent link="hand"/>
    <child link="tool"/>
    <origin xyz="0 0 0.08"/>
  </joint>
</robot>
